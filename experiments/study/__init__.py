"""What the commands for a study of one's own share: options, standard models and reports."""
