"""What the run loop trains: one protocol, and a learner for each library."""
