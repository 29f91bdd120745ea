apiVersion: examples.trimtab.dev/v1
kind: DatabaseClass
metadata:
  name: standard
spec:
  engine: sql
  image: example.com/sql
---
apiVersion: examples.trimtab.dev/v1
kind: Database
metadata:
  name: orders
spec:
  engine: sql
  version: "1.0"
  storage: {gib: 1}
  backupDays: 7
