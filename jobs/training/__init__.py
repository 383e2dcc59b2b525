"""The one lifecycle of stackers, recommenders and rankers: settings, training, storing and loading."""
