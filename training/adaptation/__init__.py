"""From a site's footage to a model for that site."""
