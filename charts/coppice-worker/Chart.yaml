apiVersion: v2
name: coppice-worker
description: Coppice's workers, for an existing Temporal and PostgreSQL
type: application
version: 0.2.0
appVersion: 0.2.0
