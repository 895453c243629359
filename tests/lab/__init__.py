"""A real Kubernetes cluster on one machine, and the incidents that are staged on it. See docs/lab.md."""
