"""What `score`, `explain`, `compare`, `ablate` and `report` need of a model: one judge for each kind of model."""
