apiVersion: v2
name: wimble
description: A SQL server for files, object stores and databases, which speaks PostgreSQL's protocol
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` hook.
kubeVersion: ">=1.30.0-0"
