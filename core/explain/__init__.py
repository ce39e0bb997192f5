"""What a match means: its score, its grade, and the reasons and captions that go with it."""
