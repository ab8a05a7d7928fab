"""The docked panels. Each watches the session, and none knows another."""
