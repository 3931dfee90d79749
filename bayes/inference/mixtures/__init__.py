"""What a posterior with several modes needs, as those of classes have: finding them, weighing them, and labels."""
