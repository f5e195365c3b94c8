"""What it takes to stand in for scikit-learn, and to exchange models with it."""
