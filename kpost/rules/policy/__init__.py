"""NetworkPolicies that drop traffic."""
