"""Pages and charts."""

from fieldguide.report.page import write_report

__all__ = ["write_report"]
