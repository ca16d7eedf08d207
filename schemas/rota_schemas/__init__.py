"""The contract: Avro schemas, the types generated from them, and the codec."""
