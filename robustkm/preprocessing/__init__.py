"""Loading of tables and their conversion to features: encoding, log transform, imputation."""
