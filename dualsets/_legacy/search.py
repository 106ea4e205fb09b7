"""Old searches."""
