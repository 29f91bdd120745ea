apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-content
data:
  index.html: <h1>Hello</h1>
---
apiVersion: examples.trimtab.dev/v1
kind: Website
metadata:
  name: blog
spec:
  content: blog-content
