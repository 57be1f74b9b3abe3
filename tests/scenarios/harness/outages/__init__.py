"""What the scenarios about Redis in trouble share."""
