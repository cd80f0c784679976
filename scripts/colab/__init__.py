"""Requirements files that put a line on top of what Colab has preinstalled."""
