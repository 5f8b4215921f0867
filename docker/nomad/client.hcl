# Add this to the configuration of each Nomad client that is to be a node of Hutch.

client {
  node_pool = "hutch"

  # The default of 30s would cut a node's drain short.
  max_kill_timeout = "65m"
}

# Whoever may run a job on these machines is then root on them, so keep that to their operators.
plugin "raw_exec" {
  config {
    enabled = true
  }
}
