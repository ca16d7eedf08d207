"""Rota's public Python names."""
