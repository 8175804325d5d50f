"""The report as one HTML page: what it holds, how each part is drawn, and its template."""
