"""Seeded stories of several Jobs, each told twice: under the stock scheduler, and with topogate."""
