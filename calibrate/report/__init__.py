"""Figures, and the page that gathers them."""

from calibrate.report.page import write_report

__all__ = ["write_report"]
