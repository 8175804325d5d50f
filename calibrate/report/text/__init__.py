"""Sentences and tables, which the terminal, the page and a notebook share."""
