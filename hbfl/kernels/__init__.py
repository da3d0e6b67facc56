"""What exists only for speed, each piece beside a plain fallback. Private torch calls live here."""
