version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12]
    out: .
    opt: module=github.com/shoal/shoal/client/wire
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: .
    opt: module=github.com/shoal/shoal/client/wire
  - local: [go, run, github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.0]
    out: .
    opt:
      - module=github.com/shoal/shoal/client/wire
      - features=marshal+unmarshal_unsafe+size
