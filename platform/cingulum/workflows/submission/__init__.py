"""Jobs on a shared cluster: submitting, listing, following and stopping them."""
