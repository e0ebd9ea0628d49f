"""The formats that a tree is written in: text, rules, pictures, reports, a page, Python, SQL and ONNX."""
