"""Questions without a query: sites, types of district, and change."""
