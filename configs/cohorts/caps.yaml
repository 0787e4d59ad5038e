# Clinica's CAPS holds images only. Labels come from the BIDS dataset that it was made from.
amends: bids
