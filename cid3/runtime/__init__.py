"""What any long call needs: threads, progress reports, safe writing, and where the fast paths start."""
