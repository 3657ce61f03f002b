"""The verdict on a user's own data set."""
