"""This backend runs a transformers model in this process. Its files are, in reading order:

- `backend` loads the model, and makes a job of each request: `jobs` has one kind to read and one to write.
- A job has a stream of tokens for each prompt. `scheduler` fills each forward pass with streams, and the
  jobs take its outputs, through `sampling`.
- A reader of `stream` runs the pass. `padded` serves any architecture, with the model's own attention.
  `paged` is the fast one: `pages` says where keys and values lie, `kv_cache` holds them, and `attention` or
  `cpu_attention` reads them. For `lm.attention`, both readers sum the heads' weights with `shares`.
"""
