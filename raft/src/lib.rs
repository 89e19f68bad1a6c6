//! Membership and the replicated log of a cluster.
