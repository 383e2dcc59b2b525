from citehop.featurestore.budgets import memory_budget

__all__ = ["memory_budget"]
