"""Requirements files that put a line or a project on top of Colab's own packages."""
