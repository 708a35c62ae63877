"""Jobs. All their state is in the store, so any worker can take up what another left."""
