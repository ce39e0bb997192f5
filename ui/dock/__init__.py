"""The dock panel: draw a query, see the matches, learn why they match, refine and export.

Widgets edit one `Settings` value in a `Store`. The `Controller` turns each change into a
background job, and the widgets and the map show whatever it last found.
"""
