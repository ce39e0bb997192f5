"""A city's places, names and map from OpenStreetMap or Overture. Nothing else uses the network."""
