"""The peers' side of each race. Nothing here imports hbfl."""
