"""What all layers share: table schemas, lineage and errors."""
