apiVersion: v2
name: component
description: Stands in for a real chart. It starts no Pod, so any API server will do.
version: 1.0.0
