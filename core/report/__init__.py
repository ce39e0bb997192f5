"""Self-contained HTML reports with SVG plots. Every plain string is escaped."""
