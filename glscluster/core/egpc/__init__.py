"""The enhanced GPC. In GPC's words a *worker* is a candidate, and its *stones* are its centres."""
