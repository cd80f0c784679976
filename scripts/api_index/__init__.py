"""Builds the API index in measured/api/, by importing each release."""
