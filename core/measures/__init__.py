"""The measures of similarity, each in a folder, and the parts that they share."""
