"""A recommender by matrix factorisation."""
