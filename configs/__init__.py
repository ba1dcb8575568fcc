"""Shipped defaults, presets and studies."""
