"""The lesson: a worked step, pictures of why EM works, and an explorer."""
