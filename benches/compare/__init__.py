"""Times gramian against its peers, public call to public call. Run it with `make bench`."""
