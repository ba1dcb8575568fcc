"""Readers, downloads, split recipes and samplers."""
