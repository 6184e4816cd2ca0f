# For Helm 4, which takes a post-renderer only as a plugin. It runs the `strew` on PATH.
apiVersion: v1
type: postrenderer/v1
name: strew
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: strew
      args: [post-render]
