"""What all visitors share: models, caches, worker threads, uploads and training runs. Start at services.py."""
