apiVersion: v2
name: coppice-worker
description: Coppice's workers, for an existing Temporal and PostgreSQL
type: application
version: 0.3.0
appVersion: 0.3.0
