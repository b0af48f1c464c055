apiVersion: v2
name: component
description: Stands in for a real chart. It has one ConfigMap.
version: 1.0.0
