"""The searches: several methods improve the best known plan and its lower bound, until the two meet."""
